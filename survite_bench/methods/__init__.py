"""Built-in methods, one a file. The registry imports each only when it is named."""
