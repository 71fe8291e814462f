"""Choose among fitted methods without the truth. A selector is a function from `Candidates` to weights."""
