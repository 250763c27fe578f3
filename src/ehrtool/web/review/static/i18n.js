// The interface language: the user's choice, or else the browser's.

import english from "./messages-en.js";
import chinese from "./messages-zh.js";

const STORAGE_KEY = "ehrtool-review-language";
let language = localStorage.getItem(STORAGE_KEY) ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const getLanguageTag = () => (language === "zh" ? "zh-CN" : "en");

export function toggleLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem(STORAGE_KEY, language);
}

/** Return the message `key`, with {0}, {1} replaced by `values`. "a|b" is singular, then plural. */
export function translate(key, ...values) {
  const forms = ((language === "zh" ? chinese : english)[key] ?? key).split("|");
  const message = values[0] === 1 ? forms[0] : forms.at(-1);
  return message.replace(/\{(\d)\}/g, (_, index) => values[index].toLocaleString(getLanguageTag()));
}
