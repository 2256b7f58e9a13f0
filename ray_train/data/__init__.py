"""From stored counts to the pairs that a worker trains on."""
