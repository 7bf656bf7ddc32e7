"""Read what the compiler made of a program."""
