from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from regraft.service.routes.roles import open_to

# The page is open to all, but the document that it shows needs a key.
_ASK_FOR_KEY = """<script>
const plainFetch = window.fetch.bind(window);
window.fetch = async (url, options) => {
  const reply = await plainFetch(url, options);
  const key = reply.status === 401 && String(url).endsWith("openapi.json") && prompt("API key");
  return key ? plainFetch(url, {headers: {Authorization: `Bearer ${key}`}}) : reply;
};
</script></head>"""

router = APIRouter()


@router.get("/docs", include_in_schema=False)
@open_to("predict")
async def describe_api() -> HTMLResponse:
    page = bytes(get_swagger_ui_html(openapi_url="openapi.json", title="regraft").body).decode()
    return HTMLResponse(page.replace("</head>", _ASK_FOR_KEY))
