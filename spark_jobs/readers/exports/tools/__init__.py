"""A module for each tool's layout."""
