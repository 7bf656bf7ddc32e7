"""Find every release at which a program changes, and the package that carries each change."""
