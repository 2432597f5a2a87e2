"""Opens, keeps and saves sessions."""
