// What a search matches, in the page and in an SVG flame graph alike.

/**
 * A part of a name in any case, or a regular expression between slashes. Throws if that is bad.
 * A name that was copied from a report matches too: its dots stand for what was cut.
 * @param {string} query @returns {((name: string) => boolean) | null} Null for a blank query.
 */
export function nameMatcher(query) {
  const text = query.trim();
  if (/^\/.+\/$/.test(text)) {
    const pattern = new RegExp(text.slice(1, -1));
    return (name) => pattern.test(name);
  }
  if (!text) return null;
  const whole = text.replace(/\s\(inlined\)$/, "").toLowerCase();
  const pieces = whole.split(/\.\.\.|…/).filter(Boolean);
  const parts = pieces.length > 0 ? pieces : [whole];
  return (name) => {
    const lowerCase = name.toLowerCase();
    let end = 0;
    return parts.every((part) => {
      const start = lowerCase.indexOf(part, end);
      end = start + part.length;
      return start >= 0;
    });
  };
}
