// Templates become elements and text nodes, so no value is ever parsed as HTML.
import htm from "./vendor/htm/htm.module.js";
import { h } from "./vendor/preact/preact.module.js";

export { Component, createRef, render } from "./vendor/preact/preact.module.js";
export const html = htm.bind(h);
