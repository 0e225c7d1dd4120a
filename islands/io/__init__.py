"""Text, tables and job files, as users write and read them."""
