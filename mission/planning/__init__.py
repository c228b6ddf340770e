"""From a tower list to sorties."""
