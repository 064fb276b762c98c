"""The `scenes` recipe, and the cutting of a work into its scenes."""
