"""Text encoders, and joining what they know with visual vectors."""
