"""`pypi:` builds: releases that pip fetches, of which a cache keeps snapshots."""
