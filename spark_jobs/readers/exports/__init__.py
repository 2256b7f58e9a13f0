"""What annotation tools export: a module for each tool, and what they share."""
