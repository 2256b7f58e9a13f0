"""S3 and its likes. boto3 makes every request, so the standard AWS settings hold for all."""
