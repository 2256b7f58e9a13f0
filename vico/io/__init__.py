"""Files, local or on S3: whole writes, file trees and tables."""
