"""One record for each analysis, from which its command, report section and page are made."""
