"""Old layouts against new. `rtti` and `typed` give `classes` what DLLs and PDBs show."""
