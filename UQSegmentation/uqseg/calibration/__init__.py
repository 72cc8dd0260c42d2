"""Commissioning: fitting the scan check and the ranking to a site's own scans."""
