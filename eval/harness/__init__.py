"""What every task shares: the vectors compared, cells, metrics and intervals."""
