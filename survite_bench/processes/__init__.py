"""Worker processes, for a study's fits and an analysis's. No module here imports a numerical library."""
