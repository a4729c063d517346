"""Times fastls beside its peers. Run it as `python -m bench`; see README.md here."""
