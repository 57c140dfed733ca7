// The timeline is plain HTML. It needs only the theme's button.

import {} from "./page.js";
