"""Providers whose address is their own or the environment's, whatever a model is called.

With others, litellm may load the model into this process (vllm, petals), start a sign-in
(github_copilot), or reach a deployment of whoever wrote the name (replicate, baseten, huggingface).
"""

from typing import NamedTuple


class Known(NamedTuple):
    title: str
    key: str | None  # the variable; None where credentials are found in other ways, or not needed
    nested: bool = False  # a slash in a model's name is only text to it, and picks no other service


KNOWN = {
    "openai": Known("OpenAI", "OPENAI_API_KEY", nested=True),
    "anthropic": Known("Anthropic", "ANTHROPIC_API_KEY"),
    "gemini": Known("Google Gemini", "GOOGLE_API_KEY"),
    "azure": Known("Azure OpenAI", "AZURE_API_KEY"),
    "cohere": Known("Cohere", "COHERE_API_KEY"),
    "deepseek": Known("DeepSeek", "DEEPSEEK_API_KEY"),
    "groq": Known("Groq", "GROQ_API_KEY", nested=True),
    "mistral": Known("Mistral", "MISTRAL_API_KEY"),
    "openrouter": Known("OpenRouter", "OPENROUTER_API_KEY", nested=True),
    "together_ai": Known("Together AI", "TOGETHER_AI_API_KEY", nested=True),
    "xai": Known("xAI", "XAI_API_KEY"),
    "bedrock": Known("Amazon Bedrock", None),
    "vertex_ai": Known("Google Vertex AI", None),
    "ollama": Known("Ollama", None, nested=True),
    "hosted_vllm": Known("vLLM", None, nested=True),
    "litellm_proxy": Known("LiteLLM proxy", None, nested=True),
    "lm_studio": Known("LM Studio", None, nested=True),
}
