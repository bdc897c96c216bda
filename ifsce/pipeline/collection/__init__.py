"""Classes that mean the same in every image: fitted once, adapted to each image, and named by the user."""
