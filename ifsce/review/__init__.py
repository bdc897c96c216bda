"""`ifsce review`: the review page, served, with every image at full size and edits saved in place."""
