"""Other tools' keypoint files: finding a recording's, checking them cheaply, and reading them."""
