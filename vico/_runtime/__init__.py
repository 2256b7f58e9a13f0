"""What the stages share and users never call: settings, progress, memory and Ray."""
