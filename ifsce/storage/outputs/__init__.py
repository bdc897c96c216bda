"""What users see in OUT, and the exports."""
