"""What `control="auto"` does: it learns a control from pilot paths."""
