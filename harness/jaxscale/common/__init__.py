"""What every layer of the controller uses: errors, messages, privacy, and this machine."""
