"""Other tools' labels, poses, tables and timestamps."""
