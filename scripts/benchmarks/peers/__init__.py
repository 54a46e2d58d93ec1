"""What a user would run without this project, each with its best settings."""
