"""Built-in generators. The registry imports each only when it is named."""
