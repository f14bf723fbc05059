"""Works out from headers what a PDB would say of their types."""
