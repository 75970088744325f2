//! The variants that a PackageVariantSet keeps.
