// Swagger UI, with one picker for all of a batch's files. Its own gives each a row, and a removed row shifts the rest.

/** @typedef {any} Swagger It has no types. */

/** @param {Swagger} Original @param {Swagger} system */
function manyFiles(Original, { React: { createElement }, Im }) {
  return (/** @type {Swagger} */ props) => {
    if (props.schema.getIn(["items", "format"]) !== "binary") return createElement(Original, props);
    const files = Im.List.isList(props.value) || Array.isArray(props.value) ? [...props.value] : [];
    const names = files.filter((file) => file instanceof File).map((file) => file.name);
    const onChange = (/** @type {Swagger} */ { target }) => props.onChange(Im.List([...target.files]));
    const picker = createElement("input", { type: "file", multiple: true, disabled: props.disabled, onChange });
    return createElement("div", {}, picker, createElement("p", { className: "chosen-files" }, names.join(", ")));
  };
}

/** @type {Swagger} */ (window).SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  tryItOutEnabled: true,
  validatorUrl: null,
  plugins: [() => ({ wrapComponents: { JsonSchema_array: manyFiles } })],
});
