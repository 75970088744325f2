//! Races, outages, crashes and broken packages.
