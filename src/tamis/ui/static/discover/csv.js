// CSV that a spreadsheet reads as data, never as formulas.

const FORMULA = /^[\s\p{Cf}\p{Cc}]*[=+\-@＝＋－＠]|^[\t\r\n]/u;
// A spreadsheet that splits at semicolons or tabs ignores the quotes of a cell that does not start its line.
const FORMULA_WITHIN = /([;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g;
const NUMBER = /^-\d+(\.\d+)?(e[+-]?\d+)?$/i;

export const BYTE_ORDER_MARK = "\uFEFF"; // without which Excel does not read UTF-8

function cell(value) {
  const text = String(value);
  const inert = (FORMULA.test(text) && !NUMBER.test(text) ? "'" : "") + text.replace(FORMULA_WITHIN, "$1'");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export const csvRow = (values) => values.map(cell).join(",");
