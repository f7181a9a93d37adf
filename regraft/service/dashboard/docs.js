// Swagger UI, with the dashboard's key and path prefix.
import { apiKey, BASE, request } from "./api.js";
import { html, render } from "./html.js";
import { SignIn } from "./views/sign_in.js";

const notice = (content) => render(content, document.getElementById("app"));

async function show() {
  try {
    const spec = await request("openapi.json");
    notice(null);
    const ui = SwaggerUIBundle({
      dom_id: "#swagger",
      spec: { ...spec, servers: [{ url: BASE.href.replace(/\/$/, "") }] },
      deepLinking: true,
      validatorUrl: null, // or it would send the server's address to another host
      onComplete: () => apiKey() && ui.preauthorizeApiKey("HTTPBearer", apiKey()),
    });
  } catch (fault) {
    notice(
      fault.status === 401
        ? html`<${SignIn} onKey=${show} />`
        : html`<p class="refusal" role="alert">The API cannot be described: ${fault.message}.</p>`,
    );
  }
}

show();
