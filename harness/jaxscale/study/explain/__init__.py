"""Find the cause of a finding, and prove a cure by launching again."""
