"""Effects with user-clustered uncertainty, from rows alone."""
