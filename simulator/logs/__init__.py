"""Tables on disk: users' logs, and the folders that we write."""
