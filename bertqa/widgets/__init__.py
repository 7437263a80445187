"""The notebook explorer, on ipywidgets."""
