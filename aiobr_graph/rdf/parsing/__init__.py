"""From a document's text to normalised quads, with a record of whatever would be lost."""
