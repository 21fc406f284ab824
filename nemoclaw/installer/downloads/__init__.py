"""The one downloader: weights from the hub and archives from anywhere, resumable and checked."""
