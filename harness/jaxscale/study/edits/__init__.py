"""Edit a copy of the user's code with LibCST, so that its layout and comments stay."""
