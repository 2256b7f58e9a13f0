"""What annotation tools export: telling layouts apart, and what their readers share."""
