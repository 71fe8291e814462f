"""Choose among fitted methods without the truth."""
