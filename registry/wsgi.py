import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "registry.settings")
application = get_wsgi_application()
import_module(settings.ROOT_URLCONF)  # now, and not during the first request
gc.freeze()  # or each full collection walks every module, in the middle of some request
