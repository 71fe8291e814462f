"""The one network, its losses and its trainer, which every neural method shares."""
