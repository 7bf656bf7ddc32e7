"""Under `--commits`, see which files of the project a worker and its children use."""
