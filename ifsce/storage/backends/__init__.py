"""Places that hold files, a disk or a bucket, behind one `Folder`."""
