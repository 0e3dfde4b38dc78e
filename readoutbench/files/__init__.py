"""Reading the files that users bring: tables, images, videos and downloads."""
