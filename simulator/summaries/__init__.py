"""What each command finds, as plain typed data. Field names are the keys of its JSON."""
