"""`polycue purge`: removes what polycue made from one subject."""
