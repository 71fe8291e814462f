"""The sections of a study's report, one a file. Those that draw import matplotlib only when they do."""
